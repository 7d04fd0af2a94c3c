/* Works as vsedit does: lists plugins on a bare core, then evaluates a script, scrubs through it
 * asynchronously and frees it, again and again. Prints a line for each reload: a checksum, and resident kB.
 * Usage: editor_host LIBVAPOURSYNTH LIBVSSCRIPT SCRIPT RELOADS */

#include <VSScript4.h>
#include <dlfcn.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const VSAPI *api;
static sem_t arrived;
static atomic_ulong checksum;

static void fail(const char *message) {
    fprintf(stderr, "%s\n", message);
    _exit(1);
}

static void VS_CC on_frame(void *data, const VSFrame *frame, int n, VSNode *node, const char *error) {
    if (!frame)
        fail(error);
    for (int y = 0; y < api->getFrameHeight(frame, 0); y++)
        for (int x = 0; x < api->getFrameWidth(frame, 0); x++)
            checksum += (unsigned long)api->getReadPtr(frame, 0)[y * api->getStride(frame, 0) + x] * (x + y + n);
    api->freeFrame(frame);
    sem_post(&arrived);
}

static long resident_kb(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1)
        fail("no statm");
    fclose(file);
    return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

int main(int count, char **arguments) {
    api = ((VSGetVapourSynthAPI)dlsym(dlopen(arguments[1], RTLD_NOW), "getVapourSynthAPI"))(VAPOURSYNTH_API_VERSION);
    VSCore *bare = api->createCore(0);
    VSPlugin *plugin = api->getPluginByNamespace("bin", bare);
    if (!plugin || !api->getPluginFunctionByName("Interpolate", plugin))
        fail("core.bin is not listed on a core with no Python");
    api->freeCore(bare);

    const VSSCRIPTAPI *(*get_script_api)(int) = dlsym(dlopen(arguments[2], RTLD_NOW | RTLD_GLOBAL), "getVSScriptAPI");
    const VSSCRIPTAPI *scripts = get_script_api(VSSCRIPT_API_VERSION);
    sem_init(&arrived, 0, 0);
    for (int reload = 0; reload < atoi(arguments[4]); reload++) {
        VSScript *script = scripts->createScript(NULL);
        if (scripts->evaluateFile(script, arguments[3]))
            fail(scripts->getError(script));
        VSNode *node = scripts->getOutputNode(script, 0);
        checksum = 0;
        for (int request = 0; request < 3; request++)
            api->getFrameAsync(2 + (request + reload) % 3, node, on_frame, NULL);
        for (int request = 0; request < 3; request++)
            sem_wait(&arrived);
        api->freeNode(node);
        scripts->freeScript(script);
        printf("%lu %ld\n", checksum, resident_kb());
    }
    return 0;
}
