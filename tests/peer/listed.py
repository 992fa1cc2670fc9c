"""The differences that stand, under their rows in docs/reference/differences.md.

Each is a pattern for `Difference.place`, and must match at least one that is found.
"""


def each(template, words):
    return [template.format(word) for word in words.split()]


LISTED = {
    "More in a reply": [
        *each("+ */threads.*/{}", "ttl error interrupts response_schema headlines waits"),
        *each("+ */threads.get_*/checkpoint/{}", "checkpoint_ns checkpoint_id"),
        *each(
            "+ */runs.[cgl]*/{}",
            "graph_id phase created_by attempts blocked_types error cancel_reason asked answered "
            "resends headlines verdicts",
        ),
        *each("+ */crons.*/{}", "now last_run"),
        "+ cancelled_runs/runs.cancel/*",
        "+ */runs.*stream/end",
        "+ what_a_firing_sees/*/metadata/cron_id",
        "+ callback_events/runs.stream/on_chain_stream of chat",
        "+ */assistants.get_subgraphs/inner/graph_id",
    ],
    "Less about the server": [
        *each(
            "- */{}",
            "langgraph_api_version langgraph_api_url langgraph_plan langgraph_host "
            "langsmith_session_name",
        ),
        *each("- */{}/created_by", "metadata messages"),
        *each("- */threads.get_*/metadata/{}", "graph_id thread_id langgraph_auth_user_id"),
        *each("- */runs.[cgl]*/metadata/{}", "graph_id assistant_id"),
        *each("- state_of_a_subgraph/*/metadata/{}", "langgraph_* checkpoint_*"),
    ],
    "Echoed config": [
        "? */runs.[cgl]*/kwargs/*",
        "? */crons.*/payload/*",
        "- */threads.*/config/configurable",
        "- state_modes/runs.stream/*config/configurable/*",
    ],
    "Durability": ["~ */kwargs/durability"],
    "A stray answer": ["~ answer_to_no_question/runs.wait"],
    "A run's result": [
        "? join_of_an_old_run/runs.join/log",
        "? join_of_a_cancelled_run/runs.join/*",
        "+ answers_by_id/runs.wait/log",
    ],
    "Unknown ids": ["~ unknown_checkpoint/threads.get_state", "~ stream_of_an_unknown_run/*"],
    "A new or copied thread": [
        *each("~ state_of_a_new_thread/threads.get_state/{}", "metadata checkpoint"),
        *each("? thread_copy/threads.copy/{}", "status values"),
    ],
    "Accepted here": [
        "~ thread_named_freely/threads.create",
        "~ history_before_an_id/threads.get_history",
        "? text_in_the_store/runs.wait/*",
        "~ prune_to_the_latest/threads.prune",
        "~ both_config_and_context/runs.wait",
        "- selected_fields/threads.get_state/*",
    ],
    "Searching threads": ["~ order_of_threads/*", "~ search_by_part_of_a_list/*"],
    "Assistants": [
        "~ default_assistants/*/*ated_at",
        "~ earlier_context/assistants.set_latest/context/tone",
        "? drawings_and_schemas/*/state_schema*",
        "~ drawings_and_schemas/*/config_schema",
    ],
    "A cron with no user": [
        "~ */crons.*/user_id",
        *each("? what_a_firing_sees/*/{}", "langgraph_auth_user langgraph_request_id server"),
    ],
    "The second streaming protocol": ["~ second_streaming_protocol/threads.stream"],
}
