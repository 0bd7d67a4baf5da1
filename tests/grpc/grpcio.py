"""Makes unary calls with grpcio, and prints each one's status code.

Arguments: the address, the service config, the number of calls, and a timeout in ms or 0.
"""

import sys

import grpc

address, config, calls, timeout = sys.argv[1:]
options = [("grpc.service_config", config), ("grpc.enable_http_proxy", 0)]
with grpc.insecure_channel(address, options) as channel:
    grpc.channel_ready_future(channel).result(timeout=10)
    echo = channel.unary_unary("/test.Echo/Echo")
    for _ in range(int(calls)):
        try:
            echo(b"ping", timeout=int(timeout) / 1000 or None)
            print(0)
        except grpc.RpcError as error:
            print(error.code().value[0])
