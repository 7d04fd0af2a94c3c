/* Registers core.bin and forwards its calls to the vsbin Python package.
 *
 * Editors load plugins on a core that has no Python, so Python's functions are looked up
 * when Interpolate is called, and nothing is linked. */

#define _GNU_SOURCE
#include <VapourSynth4.h>

#ifdef _WIN32
#include <windows.h>
#define python_symbol(name) GetProcAddress(GetModuleHandleW(L"python3.dll"), name)
#else
#include <dlfcn.h>
#define python_symbol(name) dlsym(RTLD_DEFAULT, name)
#endif

/* Held only during one call: a function kept longer would keep its script's core alive. */
static _Thread_local VSFunction *handed_over;

static void VS_CC receive(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    api->freeFunction(handed_over);
    handed_over = api->mapGetFunction(in, "func", 0, NULL);
}

/* Asks the package to pass its entry point to receive(). Returns an error message, or NULL. */
static const char *ask_python(void) {
    /* All are in Python's stable ABI. */
    int (*is_running)(void) = (int (*)(void))python_symbol("Py_IsInitialized");
    int (*take_lock)(void) = (int (*)(void))python_symbol("PyGILState_Ensure");
    void (*release_lock)(int) = (void (*)(int))python_symbol("PyGILState_Release");
    void *(*import)(const char *) = (void *(*)(const char *))python_symbol("PyImport_ImportModule");
    void *(*call)(void *, const char *, const char *, ...) =
        (void *(*)(void *, const char *, const char *, ...))python_symbol("PyObject_CallMethod");
    void (*drop)(void *) = (void (*)(void *))python_symbol("Py_DecRef");
    void (*print_error)(void *) = (void (*)(void *))python_symbol("PyErr_WriteUnraisable");
    if (!is_running || !is_running())
        return "Interpolate: it can be called only from a Python script";

    int lock = take_lock();
    void *module = import("vsbin.filter.plugin");
    void *result = module ? call(module, "hand_over", NULL) : NULL;
    if (!result)
        print_error(NULL);
    drop(result);
    drop(module);
    release_lock(lock);
    return handed_over ? NULL : "Interpolate: the vsbin package failed to load (see stderr); reinstall it";
}

static void VS_CC interpolate(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    const char *failure = ask_python();
    if (failure) {
        api->mapSetError(out, failure);
        return;
    }
    VSFunction *entry = handed_over;
    handed_over = NULL;

    VSMap *answer = api->createMap();
    api->callFunction(entry, in, answer);
    api->freeFunction(entry);
    if (api->mapGetError(answer))
        api->mapSetError(out, api->mapGetError(answer));
    else if (api->mapGetType(answer, "val") == ptData)
        api->mapSetError(out, api->mapGetData(answer, "val", 0, NULL));
    else
        api->mapConsumeNode(out, "clip", api->mapGetNode(answer, "val", 0, NULL), maReplace);
    api->freeMap(answer);
}

/* A Python callback can fail only with a whole traceback. Ours puts its message in a property
 * instead, and this filter makes that the frame's error. */
static const VSFrame *VS_CC checked_frame(int n, int reason, void *node, void **frame_data, VSFrameContext *context,
                                          VSCore *core, const VSAPI *api) {
    if (reason == arInitial)
        api->requestFrameFilter(n, node, context);
    if (reason != arAllFramesReady)
        return NULL;
    const VSFrame *frame = api->getFrameFilter(n, node, context);
    int is_absent;
    const char *message = api->mapGetData(api->getFramePropertiesRO(frame), "BinError", 0, &is_absent);
    if (is_absent)
        return frame;
    api->setFilterError(message, context);
    api->freeFrame(frame);
    return NULL;
}

static void VS_CC free_checker(void *node, VSCore *core, const VSAPI *api) { api->freeNode(node); }

static void VS_CC raise_errors(const VSMap *in, VSMap *out, void *data, VSCore *core, const VSAPI *api) {
    VSNode *node = api->mapGetNode(in, "clip", 0, NULL);
    VSFilterDependency source = {node, rpStrictSpatial};
    api->createVideoFilter(out, "Interpolate", api->getVideoInfo(node), checked_frame, free_checker, fmParallel,
                           &source, 1, node, core);
}

VS_EXTERNAL_API(void) VapourSynthPluginInit2(VSPlugin *plugin, const VSPLUGINAPI *api) {
    api->configPlugin("org.vsbin.bin", "bin", "Blurry video frame interpolation", VS_MAKE_VERSION(0, 3),
                      VAPOURSYNTH_API_VERSION, 0, plugin);
    /* Python's binding truncates a float given for an int without a word, so numbers are declared as floats. */
    api->registerFunction("Interpolate",
                          "clip:vnode;model:data:opt;shutter:float:opt;deblur:float:opt;factor:float:opt;"
                          "fpsnum:float:opt;fpsden:float:opt;scene_threshold:float:opt;"
                          "backend:data:opt;device:int:opt;precision:data:opt;dedup:float:opt;"
                          "times:float[]:opt:empty;replace:float[]:opt:empty;",
                          "clip:vnode;", interpolate, NULL, plugin);
    api->registerFunction("InternalHandOver", "func:func;", "", receive, NULL, plugin);
    api->registerFunction("InternalRaiseErrors", "clip:vnode;", "clip:vnode;", raise_errors, NULL, plugin);
}
