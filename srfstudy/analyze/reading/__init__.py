"""Reading and checking the table that a user gives to ``srfstudy analyze``."""
