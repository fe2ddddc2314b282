"""The benchmark of adaptive SRF against untuned peers."""
