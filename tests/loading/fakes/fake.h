/* What the fake drivers answer, and how they and the plugin call back into the test program. */
#ifndef FAKE_H
#define FAKE_H

/* cuDeviceGetCount tells the builds of driver.c apart. */
enum { FAKE_DEVICES = 1234, OTHER_FAKE_DEVICES = 4321 };

/* One status for each symbol that a test must tell from its siblings. */
enum {
    REACHED_OLD_SYMBOL = 1001,
    REACHED_RENAMED_SYMBOL,
    REACHED_FIRST_SIBLING,
    REACHED_SECOND_SIBLING,
    REACHED_LEGACY_STREAM,
    REACHED_PER_THREAD_STREAM
};

/* Defined by the test program, and called from constructors: the loader's lock is held. */
void on_driver_load(void);
void on_plugin_load(void);

#endif
