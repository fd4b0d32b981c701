"""A data source becomes train, validation and test splits."""
