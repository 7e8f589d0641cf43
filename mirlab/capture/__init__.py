"""One description of a compile, the engines that run it, isolation and reruns."""
