"""Disease models and the samplers that draw studies from them."""
