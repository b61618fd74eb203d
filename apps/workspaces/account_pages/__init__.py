"""The pages on which a person gets an account, signs in to it and manages it."""
