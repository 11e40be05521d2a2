import CLinux
import Glibc

extension FileDescriptor {
    /// One descriptor that polls as readable whenever any of `sources` is. None may be a regular file.
    package static func anyReadable(of sources: [FileDescriptor]) throws(SystemError) -> FileDescriptor {
        let group = FileDescriptor(owning: try systemCall("make an epoll set") { epoll_create1(O_CLOEXEC) })
        for source in sources {
            var event = epoll_event(events: EPOLLIN.rawValue, data: epoll_data_t())
            try systemCall("add to an epoll set") { epoll_ctl(group.raw, EPOLL_CTL_ADD, source.raw, &event) }
        }
        return group
    }
}
