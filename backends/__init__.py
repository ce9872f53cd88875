"""One folder per library, and the devices they run on."""
