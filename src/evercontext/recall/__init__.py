"""The one ranker: signals in, ranked and budgeted decisions out. Read-only, standard library only."""
