import Exchanges

/// The methods for requests and for streams.
package final class ExchangeMethods: MethodGroup {
    package let context: MethodContext
    private let exchanges: ExchangeService

    package init(_ exchanges: ExchangeService, _ context: MethodContext) {
        self.exchanges = exchanges
        self.context = context
    }

    package func register(with router: Router) {
        RequestMethods(exchanges.responders, context).register(with: router)
        StreamMethods(exchanges.streams, context).register(with: router)
    }
}
