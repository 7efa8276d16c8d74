typedef enum { DEMO_OK, DEMO_BAD, DEMO_FULL } demo_status;
typedef struct stream *demo_stream;
typedef struct node *demo_node;
typedef struct thing *demo_thing;
typedef struct demo_link {
    struct demo_link *next;
    demo_stream stream;
} demo_link;

demo_thing demo_make(void);
demo_status demo_follow(demo_link *link, demo_stream stream);
demo_status demo_spread(demo_link *links, int count);
demo_status demo_send(void *data, int size, demo_stream stream);
demo_status demo_add(demo_node *node);
demo_status demo_list(demo_thing thing, demo_node *nodes, int count);
