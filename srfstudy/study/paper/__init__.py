"""What only the replication of the SRF paper needs."""
