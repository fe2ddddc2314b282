"""Tables, figures and sentences that now stand in the notebook that shows them."""
