from mirlab.target.backends.base import Backend

BACKEND = Backend(titles={"NVPTX": "nvptx64"}, cpu_flag="-march", allocates_registers=False)
