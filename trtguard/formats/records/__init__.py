"""Health records in JSON and XML, whose standards say which fields are a person's."""
