"""Serves function_app without Core Tools. An adapter only: replay is Microsoft's, as it is in Azure."""

import os

# gRPC reads this when it is imported. Without it, it logs each closed connection.
os.environ.setdefault("GRPC_VERBOSITY", "ERROR")
