"""What every other part agrees on: settings, pointers, runs, failure kinds, errors. No I/O."""
