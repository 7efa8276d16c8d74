typedef enum { DEMO_OK, DEMO_BAD } demo_status;
typedef struct demo_thing *demo_thing_t;
typedef struct demo_shape { int width; float scale; } demo_shape;

demo_status demo_create(demo_thing_t *thing, const demo_shape *shape);
demo_status demo_make(int *number);
demo_status demo_copy(demo_thing_t *thing);
demo_status demo_destroy(demo_thing_t thing, unsigned flags);
demo_status demo_alloc(void **memory, int size);
demo_status demo_free(void *memory);
