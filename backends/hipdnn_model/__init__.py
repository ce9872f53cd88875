"""A model of hipDNN with its MIOpen provider."""
