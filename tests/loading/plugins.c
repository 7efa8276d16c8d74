/* Bindings as plugins, on the simulator. This program does not link cushim, so only the plugins
 * keep it loaded. */
#include "fakes/binding.h"
#include "fixture.h"
#include "musl.h"

#include <cushim_sim.h>
#include <dlfcn.h>

struct plugin {
    void *handle;
    const struct binding *api;
};

static struct plugin open_plugin(const char *name, int visibility)
{
    void *handle = dlopen(test_variable(name), RTLD_NOW | visibility);
    EXPECT_MSG(handle != NULL, "%s", dlerror());
    __typeof__(binding) *entry;
    *(void **)&entry = dlsym(handle, "binding");
    EXPECT(entry != NULL);
    return (struct plugin){handle, entry()};
}

static bool is_loaded(const char *name)
{
    void *handle = dlopen(test_variable(name), RTLD_LAZY | RTLD_NOLOAD);
    return handle && dlclose(handle) == 0;
}

static cushim_ref allocate(struct plugin plugin, uint64_t *address)
{
    cushim_ref ref = plugin.api->allocate(address);
    EXPECT_MSG(ref != 0, "%s", plugin.api->last_error());
    return ref;
}

static void release(struct plugin plugin, cushim_ref ref)
{
    EXPECT_EQ(plugin.api->release_later(ref), CUSHIM_OK);
    EXPECT_EQ(plugin.api->flush(-1), CUSHIM_OK);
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
    EXPECT_EQ(counts.live, live);
    EXPECT_EQ(counts.freed, freed);
    EXPECT_EQ(counts.invalid_frees, 0);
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
    EXPECT_EQ(plugin.api->release_later(first_ref), CUSHIM_OK);
    EXPECT(cushim_sim_wait_held(hold, -1));
    EXPECT_EQ(dlclose(plugin.handle), 0);
    cushim_sim_resume(hold);

    plugin = open_plugin(name, RTLD_LOCAL);
    EXPECT(knows(plugin, second));
    release(plugin, second_ref);
    assert_allocations(0, 2);
}

TEST(refs_and_releases_outlive_their_plugin)
{
    close_during_a_release("BINDING");
}

TEST(an_embedded_copy_keeps_its_plugin_mapped)
{
    close_during_a_release("EMBEDDED_BINDING");
}

/* cushim's per-thread state is cleaned up as the thread ends, which is after the dlclose. */
static bool use_and_unload(void)
{
    struct plugin plugin = open_plugin("BINDING", RTLD_LOCAL);
    uint64_t address;
    cushim_ref ref = allocate(plugin, &address);
    release(plugin, ref);
    return plugin.api->release_later(ref) == CUSHIM_GONE && dlclose(plugin.handle) == 0;
}

TEST(a_plugin_unloads_and_its_threads_end_later)
{
    for (int round = 0; round < 3; round++) {
        struct caller caller;
        caller_create(&caller, use_and_unload);
        caller_start(&caller);
        EXPECT(caller_join(&caller));
        EXPECT_EQ(is_loaded("BINDING"), ON_MUSL); /* which never unloads */
    }
    assert_allocations(0, 3);
}

TEST(two_bindings_share_one_runtime)
{
    struct plugin first = open_plugin("BINDING", RTLD_LOCAL);
    struct plugin second = open_plugin("OTHER_BINDING", RTLD_LOCAL);
    EXPECT_NE(first.api, second.api);
    uint64_t address;
    cushim_ref ref = allocate(first, &address);
    EXPECT(knows(second, address));
    release(second, ref);
    EXPECT_EQ(first.api->release_later(ref), CUSHIM_GONE);
    assert_allocations(0, 1);
}

TEST(an_embedded_copy_has_a_registry_of_its_own)
{
    /* Global symbols would capture the copy's calls if its own were not hidden. */
    struct plugin shared = open_plugin("BINDING", RTLD_GLOBAL);
    struct plugin embedded = open_plugin("EMBEDDED_BINDING", RTLD_LOCAL);
    EXPECT_EQ(dlsym(embedded.handle, "cushim_release"), NULL);
    EXPECT_EQ(dlsym(embedded.handle, "cushim_cuInit"), NULL);

    uint64_t shared_address, embedded_address;
    cushim_ref shared_ref = allocate(shared, &shared_address);
    cushim_ref embedded_ref = allocate(embedded, &embedded_address);
    EXPECT(knows(shared, shared_address) && !knows(shared, embedded_address));
    EXPECT(knows(embedded, embedded_address) && !knows(embedded, shared_address));

    release(embedded, embedded_ref);
    EXPECT_NE(cushim_sim_serial(CUSHIM_SIM_DEVICE_MEMORY, shared_address), 0);
    release(shared, shared_ref);
    assert_allocations(0, 2);
}

TEST(a_ref_means_nothing_to_another_copy_of_the_runtime)
{
    struct plugin shared = open_plugin("BINDING", RTLD_LOCAL);
    struct plugin embedded = open_plugin("EMBEDDED_BINDING", RTLD_LOCAL);
    uint64_t address;
    cushim_ref shared_ref = allocate(shared, &address), embedded_ref = allocate(embedded, &address);
    EXPECT_EQ(shared.api->release_later(embedded_ref), CUSHIM_GONE);
    EXPECT_EQ(embedded.api->release_later(shared_ref), CUSHIM_GONE);
    release(shared, shared_ref);
    release(embedded, embedded_ref);
    assert_allocations(0, 2);
}
