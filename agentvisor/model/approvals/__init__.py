"""Questions, sleeps and waits: their terms, their answers, and what is recorded of them."""
