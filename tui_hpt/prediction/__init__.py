"""A trained model and a table of new rows become that table with predictions."""
