"""What notebooks call: methods, evaluation, metrics, verdicts and plots."""
