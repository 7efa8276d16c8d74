typedef enum { DEMO_OK, DEMO_BAD } demo_status;

int demo_name(demo_status status);
demo_status demo_lookup(const char *name, int *function);
demo_status demo_fill(void *memory, int size);
demo_status demo_fill_all(void **blocks, const int *sizes, int count);
void demo_launch(int stream);
