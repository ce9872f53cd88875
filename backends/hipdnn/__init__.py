"""AMD's hipDNN: its Python frontend, and the JSON files of its test suite."""
