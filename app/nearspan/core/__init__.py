"""What every layer shares: options, answers, cancelling and saved files."""
