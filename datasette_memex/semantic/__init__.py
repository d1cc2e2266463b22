"""Search by meaning, evidence for questions, and the models behind them."""
