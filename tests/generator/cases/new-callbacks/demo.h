typedef void (*demo_callback)(void *data);

struct demo_watcher {
    demo_callback changed;
    void *data;
#ifdef NEXT_RELEASE
    demo_callback removed;
#endif
};

struct demo_operations {
    int (*read)(int file);
#ifdef NEXT_RELEASE
    int (*write)(int file);
#endif
};

void demo_watch(const struct demo_watcher *watcher);
void demo_mount(const struct demo_operations *operations);

#ifdef NEXT_RELEASE
struct demo_task {
    struct demo_task *next;
    union {
        int number;
        struct demo_watcher *watchers[2];
    };
};

void demo_directly(demo_callback callback, void *data);
void demo_without_typedef(void callback(int));
void demo_deep_inside(struct demo_task task);
void demo_handed_back(demo_callback *callback);
#endif
