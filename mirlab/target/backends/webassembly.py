from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"WebAssembly": "wasm32"}, allocates_registers=False)
