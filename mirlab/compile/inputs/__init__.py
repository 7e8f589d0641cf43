"""One module for each kind of input. `request.describe` picks among them."""
