typedef enum { DEMO_OK, DEMO_BAD } demo_status;
typedef struct demo_thing *demo_thing_t;
typedef int demo_number_t;

demo_status demo_create(demo_thing_t *thing, int source);
demo_status demo_ask(demo_thing_t thing, int *state);
demo_status demo_wait(void);
demo_status demo_destroy(demo_thing_t thing);
demo_status demo_draw(demo_number_t *number);
demo_status demo_return(demo_number_t number);
