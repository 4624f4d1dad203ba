//! Black-box tests of the orkestra program against a real API server.
