"""The ways in which a file holds its documents, whatever those mean."""
