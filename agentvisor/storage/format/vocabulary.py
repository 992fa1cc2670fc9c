"""The text that every zstd frame may refer to without storing it. Part of format version 1.

A segment is too small for zstd to learn from, so it is primed with what agents' state is usually
wrapped in. Changing one byte of this makes every stored object unreadable.
"""

_MESSAGE = b"\xb1additional_kwargs\x80\xb1response_metadata\x80\xa4type"
_END = b"\xb3model_validate_json"

VOCABULARY = b"".join(
    [
        b'{"content":"","additional_kwargs":{},"response_metadata":{},"type":"ai","name":null,'
        b'"id":"","tool_calls":[],"invalid_tool_calls":[],"usage_metadata":null},'
        b'"tool_call_id":"","artifact":null,"status":"success"}',
        b'{"kind":"finished","reason":"the agent finished","started_at":"","ended_at":"",'
        b'"last_alive_at":null,"longest_step":0,"waiting":false}',
        b'{"source":"input","step":-1,"parents":{},"run_id":"","counters_since_delta_snapshot":',
        b'{"source":"loop","step":\xa9langgraph\x92\xa7msgpack\xa4null\xc4\x00',
        b"\xb0channel_versions\xadversions_seen\xa9__input__\x80\xa9__start__\xb0updated_channels",
        b"\xad__interrupt__\xaa__resume__~__pregel_pull, ~__pregel_push, branch:to:",
        b"\x81\xa8messages\x91",
        b"\x05\x94\xbdlangchain_core.messages.human\xacHumanMessage\x86\xa7content",
        _MESSAGE + b"\xa5human\xa4name\xc0\xa2id\xd9$" + _END,
        b"\x05\x94\xbclangchain_core.messages.tool\xabToolMessage\x89\xa7content",
        _MESSAGE + b"\xa4tool\xa4name\xc0\xa2id\xd9$\xactool_call_id",
        b"\xa8artifact\xc0\xa6status\xa7success" + _END,
        b"\xaatool_calls\x91\x84\xa4name\xa4args\x81\xa2id\xa4type\xa9tool_call",
        b"\xb2invalid_tool_calls\x90\xaeusage_metadata\x83\xacinput_tokens\xadoutput_tokens",
        b"\xactotal_tokens",
        b"\x05\x94\xbalangchain_core.messages.ai\xa9AIMessage\x89\xa7content",
        _MESSAGE + b"\xa2ai\xa4name\xc0\xa2id\xd9$",
        b"\xaatool_calls\x90\xb2invalid_tool_calls\x90\xaeusage_metadata\xc0" + _END,
    ]
)

RUN_VOCABULARY = (
    b'/events/00000001/failure-1/result-1{"error":"","message":"","traceback":"Traceback (most '
    b'"status":"interrupted""status":"error""kind":"paused","reason":"the agent paused",'
    b'runs//record{"run_id":"","number":1,"status":"success","updated_at":"+00:00","attempts":[{'
    b'"number":1,"kind":"finished","reason":"the agent finished","started_at":"","ended_at":"'
    b'+00:00","has_result":true,"blocked_types":[]}],"reason":null,"rolled_back":false,'
    b'"deleted":false}'
    b'/request{"run_id":"","spec":{"agent":"agent","assistant_id":null,"assistant_version":null,'
    b'"input":{"messages":[{"role":"user","content":""}]},"answers":{},"update":null,"goto":null,'
    b'"checkpoint_id":null,"config":{},"context":null,"metadata":{},"interrupt_before":null,'
    b'"interrupt_after":null,"durability":"sync","strategy":"enqueue","after_seconds":0,'
    b'"stream_modes":[],"stream_subgraphs":false,"webhook":null,"carries_on":false,'
    b'"is_stateless":false},"created_at":"+00:00","caller":null,"user":null,'
    b'"bound_position":null,"fingerprint":null}'
)
"""What an archive's frames may refer to as well. It can never change either."""
