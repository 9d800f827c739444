/* The part of CPython's stable ABI, as of 3.11, that we use. Declaring it here lets any machine build for any
 * other without Python's headers. */
#ifndef KY_CPYTHON_H
#define KY_CPYTHON_H

#include "../system.h"

typedef intptr_t Py_ssize_t;

typedef struct PyObject {
    Py_ssize_t references;
    struct PyObject *type;
} PyObject;

typedef struct {
    const char *name;
    PyObject *(*function)(PyObject *self, PyObject *arguments);
    int flags;
    const char *doc;
} PyMethodDef;

enum { PyGILState_LOCKED };
enum { METH_VARARGS = 1, METH_NOARGS = 4 };

/* Both PyType_Slot and PyModuleDef_Slot. */
typedef struct {
    int number;
    void *value;
} PySlot;

enum { Py_EQ = 2 };
enum { Py_mod_exec = 2 };
enum {
    Py_bf_getbuffer = 1, Py_tp_call = 50, Py_tp_dealloc = 52, Py_tp_methods = 64, Py_tp_new = 65, Py_tp_free = 74
};
enum { Py_TPFLAGS_DISALLOW_INSTANTIATION = 1 << 7, Py_TPFLAGS_BASETYPE = 1 << 10 };

typedef struct {
    const char *name;
    int basicsize, itemsize;
    unsigned flags;
    PySlot *slots;
} PyType_Spec;

typedef struct {
    PyObject head;
    void *init;
    Py_ssize_t index;
    PyObject *copy;
    const char *name, *doc;
    Py_ssize_t size;
    PyMethodDef *methods;
    PySlot *slots;
    void *traverse, *clear, *free;
} PyModuleDef;

#pragma GCC visibility push(default)

KY_IMPORTED extern PyObject _Py_NoneStruct, _Py_TrueStruct;
KY_IMPORTED extern PyObject PyBool_Type, PyLong_Type, PyFloat_Type, PyComplex_Type, PyTuple_Type, PyDict_Type;
KY_IMPORTED extern PyObject PyList_Type, PyUnicode_Type, PyBytes_Type;
KY_IMPORTED extern PyObject *PyExc_ImportError, *PyExc_KeyboardInterrupt, *PyExc_OverflowError;
KY_IMPORTED extern PyObject *PyExc_TypeError, *PyExc_ValueError;

void Py_IncRef(PyObject *);
void Py_DecRef(PyObject *);
PyObject *Py_BuildValue(const char *, ...);
int PyArg_ParseTuple(PyObject *, const char *, ...);

void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *);
int PyGILState_Ensure(void);
void PyGILState_Release(int);

PyObject *PyObject_Str(PyObject *);
PyObject *PyErr_Occurred(void);
void PyErr_Clear(void);
void PyErr_SetInterrupt(void);
void PyErr_Fetch(PyObject **, PyObject **, PyObject **);
void PyErr_Restore(PyObject *, PyObject *, PyObject *);
PyObject *PyErr_Format(PyObject *, const char *, ...);
void PyErr_SetObject(PyObject *, PyObject *);
PyObject *PyErr_NoMemory(void);
void PyErr_NormalizeException(PyObject **, PyObject **, PyObject **);
void PyErr_WriteUnraisable(PyObject *);

PyObject *PyObject_CallMethod(PyObject *, const char *, const char *, ...);
PyObject *PyObject_CallFunctionObjArgs(PyObject *, ...);
PyObject *PyObject_CallFunction(PyObject *, const char *, ...);
PyObject *PyObject_CallNoArgs(PyObject *);
PyObject *PyObject_Call(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_GetAttr(PyObject *, PyObject *);
int PyObject_SetAttr(PyObject *, PyObject *, PyObject *);
PyObject *PyObject_GetAttrString(PyObject *, const char *);
int PyObject_HasAttrString(PyObject *, const char *);
int PyObject_RichCompareBool(PyObject *, PyObject *, int);

PyObject *PyType_FromSpec(PyType_Spec *);
PyObject *PyType_GenericAlloc(PyObject *, Py_ssize_t);
PyObject *PyType_GenericNew(PyObject *, PyObject *, PyObject *);
void *PyType_GetSlot(PyObject *, int);
int PyType_IsSubtype(PyObject *, PyObject *);

PyObject *PyImport_ImportModule(const char *);
PyObject *PyModuleDef_Init(PyModuleDef *);
int PyModule_AddObjectRef(PyObject *, const char *, PyObject *);
void *PyCapsule_GetPointer(PyObject *, const char *);
int PyBuffer_FillInfo(void *, PyObject *, void *, Py_ssize_t, int, int);

PyObject *PyBool_FromLong(long);
/* Not the forms with `long`, which has 32 bits on Windows. */
PyObject *PyLong_FromLongLong(long long);
PyObject *PyLong_FromUnsignedLongLong(unsigned long long);
long long PyLong_AsLongLong(PyObject *);
long long PyLong_AsLongLongAndOverflow(PyObject *, int *);
unsigned long long PyLong_AsUnsignedLongLong(PyObject *);
double PyLong_AsDouble(PyObject *);
PyObject *PyFloat_FromDouble(double);
double PyFloat_AsDouble(PyObject *);
PyObject *PyComplex_FromDoubles(double, double);
double PyComplex_RealAsDouble(PyObject *);
double PyComplex_ImagAsDouble(PyObject *);

PyObject *PyUnicode_InternFromString(const char *);
Py_ssize_t PyUnicode_GetLength(PyObject *);
uint32_t *PyUnicode_AsUCS4(PyObject *, uint32_t *, Py_ssize_t, int);
PyObject *PyUnicode_DecodeUTF32(const char *, Py_ssize_t, const char *, int *);
Py_ssize_t PyBytes_Size(PyObject *);
char *PyBytes_AsString(PyObject *);
PyObject *PyBytes_FromStringAndSize(const char *, Py_ssize_t);

PyObject *PyTuple_New(Py_ssize_t);
Py_ssize_t PyTuple_Size(PyObject *);
PyObject *PyTuple_GetItem(PyObject *, Py_ssize_t);
int PyTuple_SetItem(PyObject *, Py_ssize_t, PyObject *);
PyObject *PyList_New(Py_ssize_t);
int PyList_SetItem(PyObject *, Py_ssize_t, PyObject *);
int PyList_Append(PyObject *, PyObject *);
int PyList_SetSlice(PyObject *, Py_ssize_t, Py_ssize_t, PyObject *);
PyObject *PyList_AsTuple(PyObject *);
PyObject *PyTuple_GetSlice(PyObject *, Py_ssize_t, Py_ssize_t);
PyObject *PyDict_New(void);
int PyDict_SetItem(PyObject *, PyObject *, PyObject *);
Py_ssize_t PyDict_Size(PyObject *);
PyObject *PyDict_GetItem(PyObject *, PyObject *);

#pragma GCC visibility pop

#define Py_None (&_Py_NoneStruct)
#define Py_True (&_Py_TrueStruct)

static inline PyObject *ky_new_reference(PyObject *object) {
    Py_IncRef(object);
    return object;
}

static inline bool ky_is_instance(PyObject *object, PyObject *type) {
    return object->type == type || PyType_IsSubtype(object->type, type);
}

/* The end of a tp_dealloc. */
static inline void ky_free_instance(PyObject *object) {
    PyObject *type = object->type;
    ((void (*)(void *))PyType_GetSlot(type, Py_tp_free))(object);
    Py_DecRef(type);
}

/* Append a new reference to a list, and give it up. Either may have failed. */
static inline bool ky_append(PyObject *list, PyObject *item) {
    bool appended = item && !PyList_Append(list, item);
    Py_DecRef(item);
    return appended;
}

#endif
