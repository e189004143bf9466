"""What a model and a search share: drawing configurations in rounds, and fitting a model between them."""
