"""The app under test. It uses only public names, and writes all that it does to the ledger."""
