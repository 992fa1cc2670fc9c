"""The text that a dense frame may refer to without storing it. Part of format version 2.

It is the names and fixed phrases of LangGraph, LangChain, their providers and our own records, in
the order that they come in. Nothing that a user or a model says is here. Changing one byte makes
every dense frame unreadable.
"""

from agentvisor.storage.format.vocabulary import VOCABULARY

# In these texts, % is a hole that the sieve has left.
_PROVIDERS = (
    b'"stop_reason":"end_turn","stop_sequence":null,"usage":{"cache_creation_input_tokens":0,'
    b'"cache_read_input_tokens":0,"service_tier":"standard"},"model_provider":"anthropic",'
    b'[{"type":"text","text":""},{"id":"toolu_","input":{},"name":"","type":"tool_use"}]'
    b"\xabstop_reason\xa8end_turn\xadstop_sequence\xc0\xa5usage\xbbcache_creation_input_tokens"
    b"\x00\xb7cache_read_input_tokens\x00\xaemodel_provider\xa9anthropic\xa8tool_use"
    b"\xb1completion_tokens\xadprompt_tokens\xb9completion_tokens_details\x84"
    b"\xbaaccepted_prediction_tokens\x00\xacaudio_tokens\x00\xb0reasoning_tokens\x00"
    b"\xbarejected_prediction_tokens\x00\xb5prompt_tokens_details\x82\xadcached_tokens"
    b"\xacservice_tier\xa7default\xb3input_token_details\x82\xa5audio\x00\xaacache_read\x00"
    b"\xb4output_token_details\x82\xa5audio\x00\xa9reasoning\x00"
)

_STEP = (
    b'"run_attempt":1,"langgraph_version":"1.","thread_id":"%","run_id":"%","graph_id":"agent",'
    b'"assistant_id":"%","langgraph_step":%,"langgraph_node":'
)
_NO_CALLS = b'"tool_calls":[],"invalid_tool_calls":[],"usage_metadata":null'
_EVENTS = (
    b'\x92\xa6values\xc5{"messages":[{"content":"","additional_kwargs":{},"response_metadata":{},'
    b'"type":"human","name":null,"id":"%"},{"content":"","additional_kwargs":{"refusal":null},'
    b'"response_metadata":{"token_usage":null,"model_provider":"openai","model_name":"",'
    b'"system_fingerprint":null,"id":"chatcmpl-","finish_reason":"stop","logprobs":null,'
    b'"normalized_finish_reason":"stop"},"type":"ai","name":null,"id":"lc_run--%-0",'
    + _NO_CALLS
    + b'},{"content":"","additional_kwargs":{},"response_metadata":{"finish_reason":"tool_calls",'
    b'"normalized_finish_reason":"tool_call","model_name":"","model_provider":"openai"},'
    b'"type":"ai","name":null,"id":"lc_run--%","tool_calls":[{"name":"","args":{""},"id":"call_",'
    b'"type":"tool_call"}],"invalid_tool_calls":[],"usage_metadata":null,"tool_call_chunks":[{'
    b'"name":"","args":"{\\"\\":\\"\\"}","id":"call_","index":0,"type":"tool_call_chunk"}],'
    b'"chunk_position":"last"}]}\xc2\x81\xa6values\xc4\x08\x92\xa7updates'
    b'","additional_kwargs":{},"response_metadata":{},"type":"tool","name":"","id":"lc_%",'
    b'"tool_call_id":"call_","artifact":null,"status":"success"},'
    b'{"ls_integration":"langchain_create_agent",'
    + _STEP
    + b'"tools","langgraph_triggers":["__pregel_push"],"langgraph_path":["__pregel_push",0,false],'
    b'"langgraph_checkpoint_ns":"tools:%"}]'
    b'\x92\xa8messages\xc5\x03[{"content":"","additional_kwargs":{},"response_metadata":{'
    b'"model_provider":"openai"},"type":"AIMessageChunk","name":null,"id":"lc_run--%",'
    + _NO_CALLS
    + b',"tool_call_chunks":[],"chunk_position":null},{"ls_integration":"langchain_chat_model",'
    + _STEP
    + b'"model","langgraph_triggers":["branch:to:model"],"langgraph_path":["__pregel_pull",'
    b'"model"],"langgraph_checkpoint_ns":"model:%","checkpoint_ns":"model:%","ls_provider":'
    b'"openai","ls_model_name":"","ls_model_type":"chat","ls_temperature":null,"lc_versions":{'
    b'"langchain-core":"1.","langchain":"1.","langchain-openai":"1."}}]'
)

_RUNS = (
    b'/failure-1{"error":"","message":"","traceback":"Traceback (most recent call last):\\n  File '
    b'"status":"interrupted""status":"error""kind":"paused","reason":"the agent paused",'
    b"\xd99runs/%/events/00000001\xd99runs/%/events/00000002"
    b'\xd90runs/%/record\xc5\x01\x90{"run_id":"%","number":%,"status":"success","updated_at":'
    b'"%+00:00","attempts":[{"number":%,"kind":"finished","reason":"the agent finished",'
    b'"started_at":"%+00:00","ended_at":"%+00:00","has_result":true,"blocked_types":[],'
    b'"used_answers":[]}],"reason":null,"rolled_back":false,"deleted":false}'
    b'\xd91runs/%/request\xc5\x03{"run_id":"%","spec":{"agent":"agent","assistant_id":null,'
    b'"assistant_version":null,"input":{"messages":[{"role":"system","content":""},{"role":"user",'
    b'"content":""}]},"answers":{},"update":null,"goto":null,"checkpoint_id":null,'
    b'"expected_head":null,"config":{},"context":null,"metadata":{},"interrupt_before":null,'
    b'"interrupt_after":null,"durability":"sync","strategy":"enqueue","after_seconds":0.0,'
    b'"stream_modes":["values","messages-tuple"],"stream_subgraphs":false,"webhook":null,'
    b'"carries_on":false,"is_background":false,"is_stateless":false},"created_at":"%+00:00",'
    b'"caller":null,"user":null,"requester":null,"votes":[],"rows":[],"receipt":null,'
    b'"is_automatic":false,"bound_position":null,"fingerprint":null,"resends":null,'
    b'"lacks_scope":null,"trace":{}}'
)

_METADATA = (
    b'{"source":"loop","step":%,"parents":{},"ls_integration":"langchain_create_agent",'
    b'"run_attempt":1,"langgraph_version":"1.","run_id":"%","graph_id":"agent","assistant_id":"%",'
    b'"user_id":"","langgraph_request_id":"%"}'
)
_NOTE = (
    b'{"position":1,"standing":{"checkpoint_id":"%","values":null,"values_id":"%/1","next":[],'
    b'"questions":[],"output_keys":["messages"]},"has_values":true,"attempt":1,"state":{"next":[],'
    b'"tasks":[],"interrupts":[],"metadata":'
    + _METADATA
    + b',"created_at":"%+00:00","checkpoint":{"thread_id":"%","checkpoint_ns":"","checkpoint_id":'
    b'"%"},"parent_checkpoint":{"thread_id":"%","checkpoint_ns":"","checkpoint_id":"%"},'
    b'"checkpoint_id":"%","parent_checkpoint_id":"%"}}'
)

_HEADER = b"\x9a\xa0\xd9$%\xd9$%\xa9langgraph\x92\xa7msgpack\xc4"
_RESULT = (
    b"\x9a\xb2agentvisor/results\xd9&%/1\xc0\xa6result\x92\xa0\xc4\x00\xc4\x02{}\xd9$%\xc0\x90\xc2"
)
_LAYOUT = (
    b"\xa8checksum\xc4\x08\xa8position\xa7context\xc5\x94\x94\x01"
    + _HEADER
    + b"\x85\xa1v\x04\xa2ts\xd9 %+00:00\xb0channel_versions\x94\x02\x92\xa0\xd9$%\x91\x95\xd9$%"
    b'\x83\xa4view\x93\xa4json\xc4\x00\xa6values\x93\xa4json\xc4\x11{"messages":null}\x90'
    b"\xa9=messages\x93\xa7msgpack\xc4"
    b'{"kind":"finished","reason":"the agent finished","started_at":"%Z","ended_at":"%Z",'
    b'"last_alive_at":null,"longest_step":0.0,"progressed":false,"was_throttled":false,'
    b'"has_result":true,"waiting":false,"blocked_types":[],"used_answers":[]}'
    b"\xa8heap_end\xcd\xa5count\xa5heads\x82\xa0\x95\xa5seeds\xa7dropped\x90\xa7attempt\x89"
    b"\xa6number\xa3run\xd9$%\xa4base\xd9$%\xa7applied\xc3\xabbase_writes\x92\x92\x92\xa0\xd9$%"
    b"\x00\x92\x92\xb2agentvisor/results\xd9&%/\x00\xa8began_at\xcbA\xabfirst_order\xa6ending\xda"
    b"\xacend_position\xa5packs\x91\x96\xb6packs/\x92\x00\xce7i\x95\xec\xacfolded_count"
    b"\xaffolded_heap_end\xcd\xafpruned_at_count\xaakept_count\xa7version\x02\xa8is_dense\xc3"
)

_TRIGGER = b"\x95\xa4null\xc4\x00\xc0\x00\x90"
_ROWS = (
    b"\x96" + _HEADER + b"\x00\xc5\x01" + _METADATA + b"\xd9$%\xc0\x90\xc3"
    b"\x85\xa1v\x00\xa2ts\xd9 %+00:00\xb0channel_versions\x84\xa9__start__\x00\xa8messages\x01"
    b"\xafbranch:to:model\x01\xae__pregel_tasks\x00\xadversions_seen\x84\xa9__input__\x80"
    b"\xa9__start__\x81\xa9__start__\x00\xa5model\x81\xafbranch:to:model\x00\xa5tools\x80"
    b"\xb0updated_channels\x92\xafbranch:to:model\xa8messages\x01\x01\x82"
    b"\xae__pregel_tasks\x95\xa7msgpack\xc4\x01\x90\xc0\x00\x90\xa8messages\x95\xa7msgpack\xc4"
    b"\xa8messages\x01\x92\xafbranch:to:tools"
    + _TRIGGER
    + b"\x92\x95\xd9$%\x00\xa8messages\xb9~__pregel_pull, __start__\x95\xa7msgpack\xc4\x00\xc0\x00"
    b"\x92\x95\xd9$%\x01\xafbranch:to:model\xb9~__pregel_pull, __start__"
    + _TRIGGER
    + b"\x91\x95\xd9$%\x00\xa8messages\xb5~__pregel_pull, model\x95\xa7msgpack\xc4\x01\x91\xc0\x00"
    b"\x92\x95\xd9$%\x00\xa8messages\xd9&~__pregel_push, 0000000000, 0000000000\x95\xa7msgpack"
    b"\x96" + _RESULT + b"\xc0\x01\x01\x83\xa4view\x95\xa4json\xc4\x00\xc0\x00\x92\x00\x00"
    b'\xa6values\x95\xa4json\xc4\x11{"messages":null}\xc0\x00\x90\xa9=messages\x95\xa7msgpack\xc4'
)

_PLAIN = b"\xb1additional_kwargs\x80\xb1response_metadata"
_END = b"\xb3model_validate_json"
_HEAP = (
    b"\x01\x93\xaflanggraph.types\xa4Send\x92\xa5tools\x91\x84\xa4name"
    b"\x05\x94\xbelangchain_core.messages.system\xadSystemMessage\x86\xa7content"
    b'{"checkpoint_id":"%","output_keys":["messages","structured_response"]}'
    b"\x81\xa8messages\x91\x83\xa4role\xa4user\xa7content\xd9\xa4role\xa6system"
    + (_PLAIN + b"\x80\xa4type\xa5human\xa4name\xc0\xa2id\xd9$%" + _END)
    + (b"\xa2id\xd9'lc_%\xactool_call_id\xbdcall_\xa4type\xa9tool_call\xb2invalid_tool_calls")
    + (_PLAIN + b"\x84\xadfinish_reason\xaatool_calls\xb8normalized_finish_reason\xa9tool_call")
    + b"\xaamodel_name\xaemodel_provider\xa6openai\xa4type\xa2ai\xa4name\xc0\xa2id\xd9,lc_run--%"
    b"\xb1additional_kwargs\x81\xa7refusal\xc0\xb1response_metadata\x88\xabtoken_usage\xc0"
    b"\xaemodel_provider\xa6openai\xaamodel_name\xb2system_fingerprint\xc0\xa2id\xd9chatcmpl-"
    b"\xadfinish_reason\xa4stop\xa8logprobs\xc0\xb8normalized_finish_reason\xa4stop\xa4type\xa2ai"
    b"\xa4name\xc0\xa2id\xd9.lc_run--%-0\xaatool_calls\x90\xb2invalid_tool_calls\x90"
    b"\xaeusage_metadata\xc0" + _END
)

_TEXTS = _PROVIDERS, _EVENTS, _RUNS, _NOTE, _LAYOUT, _ROWS, _HEAP
DENSE_VOCABULARY = VOCABULARY + b"".join(_TEXTS).replace(b"%", b"\xc1")
