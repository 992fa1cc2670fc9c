"""A thread's runs: starting, answering, reading, cancelling and following them."""
