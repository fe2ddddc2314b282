"""What weighted features and `Surrogate` share: the inputs' law, and tables of indices."""
