/* Oclgrind's check for uninitialised values forgets the rest of a buffer when the host writes a
   part of it. Under Oclgrind, this makes each upload one of the whole buffer. */
#include <stdlib.h>
#include <string.h>
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

extern __typeof__(clEnqueueWriteBuffer) __real_clEnqueueWriteBuffer;

cl_int __wrap_clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks,
                                   size_t offset, size_t bytes, const void *host, cl_uint waits,
                                   const cl_event *events, cl_event *event)
{
  if (!getenv("OCLGRIND_UNINITIALIZED"))
    return __real_clEnqueueWriteBuffer(queue, buffer, blocks, offset, bytes, host, waits, events,
                                       event);
  size_t size;
  cl_int status = clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL);
  char *whole = malloc(size);
  status |= clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, size, whole, 0, NULL, NULL);
  memcpy(whole + offset, host, bytes);
  status |= __real_clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, size, whole, 0, NULL, NULL);
  free(whole);
  return status;
}
