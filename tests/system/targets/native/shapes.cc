// An extension in C++, which calls back through a virtual method of a template.
#include <Python.h>

namespace shapes {

volatile long sink;

struct Shape {
  virtual PyObject* visit(PyObject* function) = 0;
};

template <int Sides>
struct Polygon : Shape {
  __attribute__((noipa)) PyObject* visit(PyObject* function) override {
    PyObject* result = PyObject_CallObject(function, nullptr);
    sink = sink + Sides;
    return result;
  }
};

namespace {

__attribute__((always_inline)) inline void add_up(int rounds) {
  for (int i = 0; i < rounds; ++i) sink = sink + i;
}

PyObject* spin(PyObject*, PyObject*) {
  add_up(1000000);
  Py_RETURN_NONE;
}

PyObject* call(PyObject*, PyObject* function) {
  Polygon<3> triangle;
  Shape* volatile shape = &triangle;
  return shape->visit(function);
}

PyMethodDef methods[] = {{"spin", spin, METH_NOARGS}, {"call", call, METH_O}, {}};
PyModuleDef definition = {PyModuleDef_HEAD_INIT, "shapes", nullptr, -1, methods};

}  // namespace
}  // namespace shapes

PyMODINIT_FUNC PyInit_shapes() { return PyModule_Create(&shapes::definition); }
