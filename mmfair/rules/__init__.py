"""A repair as a rule for anyone: by its curves, by its prices, or by averages of its moves."""
