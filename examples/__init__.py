"""Controllers to start your own from. docs/controllers.md leads through them."""
