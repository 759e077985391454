"""`phoenix serve` without its gRPC port, which it opens on every address whatever it is told."""

# The peers are installed in environments of their own.
# mypy: disable-error-code="import-not-found"

from phoenix.server.grpc_server import GrpcServer
from phoenix.server.main import main


async def stay_closed(self: GrpcServer) -> None:
    pass


if __name__ == "__main__":
    GrpcServer.__aenter__ = stay_closed
    main()
