web: paritybot serve --host 0.0.0.0 --no-worker
worker: paritybot worker
