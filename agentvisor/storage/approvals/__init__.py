"""Where agendas, the index of open questions and the audit trail are kept."""
