"""The dashboard and the API's documentation: static pages that call the API and load nothing from elsewhere."""
