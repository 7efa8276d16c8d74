typedef enum { DEMO_OK, DEMO_BAD } demo_status;
typedef struct demo_thing *demo_thing_t;
typedef struct demo_ticket *demo_ticket_t;
typedef void (*demo_callback)(demo_ticket_t ticket, const char *text, int length, void *data);

demo_status demo_create_7(demo_thing_t *thing, int ref);
demo_status demo_destroy(demo_thing_t *thing, unsigned flags);
demo_status demo_use(demo_thing_t thing);
demo_status demo_listen(int channel, demo_callback callback, void *data, demo_ticket_t *ticket);
demo_status demo_stop(int channel, demo_ticket_t ticket);
const char *demo_name(demo_status status);
#define demo_create demo_create_7
