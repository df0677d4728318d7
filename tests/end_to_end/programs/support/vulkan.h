#pragma once

// As little of Vulkan as it takes to write memory that CUDA imports. Nothing is ever freed.

#include <dlfcn.h>
#include <vulkan/vulkan.h>

#include <bit>
#include <cstring>

#include "tests/end_to_end/programs/support/program.h"

#define VK(function) reinterpret_cast<PFN_##function>(find_(instance_, #function))

/// A queue on the GPU that is CUDA's device 0.
class Vulkan {
 public:
  static constexpr uint32_t buffer_size = 4096;
  static constexpr uint32_t image_side = 64;

  struct Exported {
    int descriptor = -1;
    uint64_t size = 0;
  };

  Vulkan() {
    void* library = ::dlopen("libvulkan.so.1", RTLD_NOW);
    if (library == nullptr) skip("no libvulkan.so.1");
    find_ = reinterpret_cast<PFN_vkGetInstanceProcAddr>(::dlsym(library, "vkGetInstanceProcAddr"));
    const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                        .apiVersion = VK_API_VERSION_1_1};
    const VkInstanceCreateInfo instance{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .pApplicationInfo = &application};
    if (VK(vkCreateInstance)(&instance, nullptr, &instance_) != VK_SUCCESS) skip("no Vulkan driver");

    const float priority = 1;
    const char* extensions[] = {"VK_KHR_external_memory_fd", "VK_KHR_external_semaphore_fd"};
    const VkDeviceQueueCreateInfo queue{
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, .queueCount = 1, .pQueuePriorities = &priority};
    const VkDeviceCreateInfo device{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                    .queueCreateInfoCount = 1,
                                    .pQueueCreateInfos = &queue,
                                    .enabledExtensionCount = 2,
                                    .ppEnabledExtensionNames = extensions};
    EXPECT(VK(vkCreateDevice)(find_gpu(), &device, nullptr, &device_) == VK_SUCCESS);
    VK(vkGetDeviceQueue)(device_, 0, 0, &queue_);
    const VkCommandPoolCreateInfo pool{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    EXPECT(VK(vkCreateCommandPool)(device_, &pool, nullptr, &pool_) == VK_SUCCESS);
  }

  Exported export_buffer() {
    const VkExternalMemoryBufferCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
                                                    nullptr, by_descriptor};
    const VkBufferCreateInfo buffer{VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, &external, 0, buffer_size,
                                    VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    EXPECT(VK(vkCreateBuffer)(device_, &buffer, nullptr, &buffer_) == VK_SUCCESS);
    VkMemoryRequirements needs{};
    VK(vkGetBufferMemoryRequirements)(device_, buffer_, &needs);
    Exported exported;
    EXPECT(VK(vkBindBufferMemory)(device_, buffer_, allocate_for(needs, nullptr, buffer_, exported), 0) ==
           VK_SUCCESS);
    return exported;
  }

  Exported export_image() {
    const VkExternalMemoryImageCreateInfo external{VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                   nullptr, by_descriptor};
    const VkImageCreateInfo image{VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
                                  &external,
                                  0,
                                  VK_IMAGE_TYPE_2D,
                                  VK_FORMAT_R32_UINT,
                                  {image_side, image_side, 1},
                                  1,
                                  1,
                                  VK_SAMPLE_COUNT_1_BIT,
                                  VK_IMAGE_TILING_OPTIMAL,
                                  VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_STORAGE_BIT};
    EXPECT(VK(vkCreateImage)(device_, &image, nullptr, &image_) == VK_SUCCESS);
    VkMemoryRequirements needs{};
    VK(vkGetImageMemoryRequirements)(device_, image_, &needs);
    Exported exported;
    EXPECT(VK(vkBindImageMemory)(device_, image_, allocate_for(needs, image_, nullptr, exported), 0) ==
           VK_SUCCESS);
    return exported;
  }

  int export_semaphore() {
    constexpr auto type = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT;
    const VkExportSemaphoreCreateInfo external{VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, nullptr, type};
    const VkSemaphoreCreateInfo semaphore{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &external};
    EXPECT(VK(vkCreateSemaphore)(device_, &semaphore, nullptr, &drawn_) == VK_SUCCESS);
    const VkSemaphoreGetFdInfoKHR wanted{VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, nullptr, drawn_, type};
    int descriptor = -1;
    EXPECT(VK(vkGetSemaphoreFdKHR)(device_, &wanted, &descriptor) == VK_SUCCESS);
    return descriptor;
  }

  /// Queues the two writes and then the semaphore's signal, and does not wait.
  void draw(uint32_t in_buffer, uint32_t in_image) {
    const VkCommandBufferAllocateInfo one{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                          VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    const VkImageSubresourceRange whole{VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    const VkImageMemoryBarrier layout{VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
                                      nullptr,
                                      0,
                                      VK_ACCESS_TRANSFER_WRITE_BIT,
                                      VK_IMAGE_LAYOUT_UNDEFINED,
                                      VK_IMAGE_LAYOUT_GENERAL,
                                      0,
                                      0,
                                      image_,
                                      whole};
    const VkClearColorValue color{.uint32 = {in_image}};
    VkCommandBuffer commands = nullptr;
    EXPECT(VK(vkAllocateCommandBuffers)(device_, &one, &commands) == VK_SUCCESS);
    VK(vkBeginCommandBuffer)(commands, &begin);
    VK(vkCmdFillBuffer)(commands, buffer_, 0, buffer_size, in_buffer);
    VK(vkCmdPipelineBarrier)
    (commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, nullptr, 0, nullptr,
     1, &layout);
    VK(vkCmdClearColorImage)(commands, image_, VK_IMAGE_LAYOUT_GENERAL, &color, 1, &whole);
    VK(vkEndCommandBuffer)(commands);
    const VkSubmitInfo work{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                            .commandBufferCount = 1,
                            .pCommandBuffers = &commands,
                            .signalSemaphoreCount = 1,
                            .pSignalSemaphores = &drawn_};
    EXPECT(VK(vkQueueSubmit)(queue_, 1, &work, nullptr) == VK_SUCCESS);
  }

 private:
  static constexpr auto by_descriptor = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;

  VkPhysicalDevice find_gpu() {
    CUuuid wanted{};
    CU(cuDeviceGetUuid, &wanted, 0);
    VkPhysicalDevice gpus[16];
    uint32_t count = 16;
    VK(vkEnumeratePhysicalDevices)(instance_, &count, gpus);
    for (uint32_t i = 0; i < count; ++i) {
      VkPhysicalDeviceIDProperties id{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
      VkPhysicalDeviceProperties2 properties{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &id};
      VK(vkGetPhysicalDeviceProperties2)(gpus[i], &properties);
      if (std::memcmp(id.deviceUUID, wanted.bytes, sizeof wanted) == 0) return gpus[i];
    }
    skip("Vulkan does not see the GPU");
  }

  VkDeviceMemory allocate_for(const VkMemoryRequirements& needs, VkImage image, VkBuffer buffer,
                              Exported& exported) {
    // NVIDIA's memory type 0 is the host's, and the next is the device's.
    const auto type = static_cast<uint32_t>(std::countr_zero(needs.memoryTypeBits & ~1U));
    const VkMemoryDedicatedAllocateInfo dedicated{VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO, nullptr,
                                                  image, buffer};
    const VkExportMemoryAllocateInfo external{VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, &dedicated,
                                              by_descriptor};
    const VkMemoryAllocateInfo request{VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &external, needs.size, type};
    VkDeviceMemory memory = nullptr;
    EXPECT(VK(vkAllocateMemory)(device_, &request, nullptr, &memory) == VK_SUCCESS);
    const VkMemoryGetFdInfoKHR wanted{VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory,
                                      by_descriptor};
    EXPECT(VK(vkGetMemoryFdKHR)(device_, &wanted, &exported.descriptor) == VK_SUCCESS);
    exported.size = needs.size;
    return memory;
  }

  PFN_vkGetInstanceProcAddr find_ = nullptr;
  VkInstance instance_ = nullptr;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;
  VkCommandPool pool_ = nullptr;
  VkBuffer buffer_ = nullptr;
  VkImage image_ = nullptr;
  VkSemaphore drawn_ = nullptr;
};
