"""The pages. They call what the API's routes call, and hold no rule of their own."""
