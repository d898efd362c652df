//! What the server asks of a `tab` deployment.
