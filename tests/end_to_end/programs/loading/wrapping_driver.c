// A driver with a soname of its own. Its functions are those of another driver, which it needs by path.

typedef int no_functions;
