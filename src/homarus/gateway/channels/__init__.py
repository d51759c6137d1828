"""Chat services behind one interface. Splitting, retries and pairing are written once."""
