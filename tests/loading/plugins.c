/* Bindings as plugins, on the simulator. This program does not link cushim, so only the plugins
 * keep it loaded. */
#include "fakes/binding.h"
#include "harness.h"

#include <cushim_sim.h>
#include <dlfcn.h>

struct plugin {
    void *handle;
    const struct binding *api;
};

static struct plugin open_plugin(const char *name, int visibility)
{
    void *handle = dlopen(fixture(name), RTLD_NOW | visibility);
    ck_assert_msg(handle != NULL, "%s", dlerror());
    __typeof__(binding) *entry;
    *(void **)&entry = dlsym(handle, "binding");
    ck_assert(entry != NULL);
    return (struct plugin){handle, entry()};
}

static bool is_loaded(const char *name)
{
    void *handle = dlopen(fixture(name), RTLD_LAZY | RTLD_NOLOAD);
    return handle && dlclose(handle) == 0;
}

static cushim_ref allocate(struct plugin plugin, uint64_t *address)
{
    cushim_ref ref = plugin.api->allocate(address);
    ck_assert_msg(ref != 0, "%s", plugin.api->last_error());
    return ref;
}

static void release(struct plugin plugin, cushim_ref ref)
{
    ck_assert_int_eq(plugin.api->release_later(ref), CUSHIM_OK);
    ck_assert_int_eq(plugin.api->flush(-1), CUSHIM_OK);
}

static bool knows(struct plugin plugin, uint64_t address)
{
    cushim_allocation allocation;
    return plugin.api->find_allocation(address, &allocation) == CUSHIM_OK;
}

static void assert_allocations(uint64_t live, uint64_t freed)
{
    cushim_sim_counts counts;
    cushim_sim_count(CUSHIM_SIM_DEVICE_MEMORY, &counts);
    ck_assert_uint_eq(counts.live, live);
    ck_assert_uint_eq(counts.freed, freed);
    ck_assert_uint_eq(counts.invalid_frees, 0);
}

/* Closes a plugin while cushim's own thread is inside the driver on its behalf. That thread then
 * returns into cushim's code. */
static void close_during_a_release(const char *name)
{
    struct plugin plugin = open_plugin(name, RTLD_LOCAL);
    uint64_t first, second;
    cushim_ref first_ref = allocate(plugin, &first);
    cushim_ref second_ref = allocate(plugin, &second);

    int hold = cushim_sim_hold("cuMemFree", 1, CUSHIM_SIM_BEFORE);
    ck_assert_int_eq(plugin.api->release_later(first_ref), CUSHIM_OK);
    ck_assert(cushim_sim_wait_held(hold, -1));
    ck_assert_int_eq(dlclose(plugin.handle), 0);
    cushim_sim_resume(hold);

    plugin = open_plugin(name, RTLD_LOCAL);
    ck_assert(knows(plugin, second));
    release(plugin, second_ref);
    assert_allocations(0, 2);
}

START_TEST(refs_and_releases_outlive_their_plugin)
{
    close_during_a_release("BINDING");
}
END_TEST

START_TEST(an_embedded_copy_keeps_its_plugin_mapped)
{
    close_during_a_release("EMBEDDED_BINDING");
}
END_TEST

/* cushim's per-thread state is cleaned up as the thread ends, which is after the dlclose. */
static bool use_and_unload(void)
{
    struct plugin plugin = open_plugin("BINDING", RTLD_LOCAL);
    uint64_t address;
    cushim_ref ref = allocate(plugin, &address);
    release(plugin, ref);
    return plugin.api->release_later(ref) == CUSHIM_GONE && dlclose(plugin.handle) == 0;
}

START_TEST(a_plugin_unloads_and_its_threads_end_later)
{
    for (int round = 0; round < 3; round++) {
        struct caller caller;
        caller_create(&caller, use_and_unload);
        caller_start(&caller);
        ck_assert(caller_join(&caller));
        ck_assert(!is_loaded("BINDING"));
    }
    assert_allocations(0, 3);
}
END_TEST

START_TEST(two_bindings_share_one_runtime)
{
    struct plugin first = open_plugin("BINDING", RTLD_LOCAL);
    struct plugin second = open_plugin("OTHER_BINDING", RTLD_LOCAL);
    ck_assert_ptr_ne(first.api, second.api);
    uint64_t address;
    cushim_ref ref = allocate(first, &address);
    ck_assert(knows(second, address));
    release(second, ref);
    ck_assert_int_eq(first.api->release_later(ref), CUSHIM_GONE);
    assert_allocations(0, 1);
}
END_TEST

START_TEST(an_embedded_copy_keeps_books_of_its_own)
{
    /* Global symbols would capture the copy's calls if its own were not hidden. */
    struct plugin shared = open_plugin("BINDING", RTLD_GLOBAL);
    struct plugin embedded = open_plugin("EMBEDDED_BINDING", RTLD_LOCAL);
    ck_assert_ptr_null(dlsym(embedded.handle, "cushim_release"));
    ck_assert_ptr_null(dlsym(embedded.handle, "cushim_cuInit"));

    uint64_t shared_address, embedded_address;
    cushim_ref shared_ref = allocate(shared, &shared_address);
    cushim_ref embedded_ref = allocate(embedded, &embedded_address);
    ck_assert(knows(shared, shared_address) && !knows(shared, embedded_address));
    ck_assert(knows(embedded, embedded_address) && !knows(embedded, shared_address));

    release(embedded, embedded_ref);
    ck_assert_uint_ne(cushim_sim_serial(CUSHIM_SIM_DEVICE_MEMORY, shared_address), 0);
    release(shared, shared_ref);
    assert_allocations(0, 2);
}
END_TEST

int main(void)
{
    const TTest *tests[] = {
        refs_and_releases_outlive_their_plugin,     an_embedded_copy_keeps_its_plugin_mapped,
        a_plugin_unloads_and_its_threads_end_later, two_bindings_share_one_runtime,
        an_embedded_copy_keeps_books_of_its_own,    NULL};
    return run_tests("plugins", tests);
}
